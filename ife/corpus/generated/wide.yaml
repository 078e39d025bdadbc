# The dative with a long list of verbs, for the crossed design. A language model listed candidates.
# The prime verbs are those whose unprimed biases spread most widely for their preposition, since
# such verbs tell most about a slope. No primed score had a part in that: see docs/method.md.
#
# Every verb must suit every noun. So a theme is a small, solid thing that can be made, bought and
# handed over, and a recipient is a person. Verbs that need food, cloth or words as their theme
# (bake, knit, tell) are left out, and so is the pronoun "it".
like: dative

frames:
  PD: "{subject} {verb} {theme} {preposition} {recipient}."
  DO: "{subject} {verb} {recipient} {theme}."
alone: "{subject} {verb} {theme}."

slots:
  subject: [person]
  theme: [object]
  recipient: [person]

pronouns: [me, you, us, him, them, her]

nouns:
  object: [
    badge, basket, bell, bowl, box, bracelet, crown, cup, doll, drum, helmet, jar, lamp, mask, medal,
    mug, necklace, ornament, pipe, plate, pot, puppet, ring, shield, spoon, statue, sword, toy, tray,
    trophy]

target_verbs: [bring, mail, pass, sell, send, throw, build, buy, find, get, make, save]

verbs:
  # For the targets: everyday verbs that alternate freely, so that a prime can move their share.
  bring: {form: brought, words: {preposition: to}}
  mail: {form: mailed, words: {preposition: to}}
  pass: {form: passed, words: {preposition: to}}
  sell: {form: sold, words: {preposition: to}}
  send: {form: sent, words: {preposition: to}}
  throw: {form: threw, words: {preposition: to}}
  build: {form: built, words: {preposition: for}}
  buy: {form: bought, words: {preposition: for}}
  find: {form: found, words: {preposition: for}}
  get: {form: got, words: {preposition: for}}
  make: {form: made, words: {preposition: for}}
  save: {form: saved, words: {preposition: for}}

  # With "to", and nearer DO: mostly giving, promising, refusing and trading.
  accord: {form: accorded, words: {preposition: to}}
  afford: {form: afforded, words: {preposition: to}}
  allow: {form: allowed, words: {preposition: to}}
  award: {form: awarded, words: {preposition: to}}
  barter: {form: bartered, words: {preposition: to}}
  begrudge: {form: begrudged, words: {preposition: to}}
  bequeath: {form: bequeathed, words: {preposition: to}}
  bet: {form: bet, words: {preposition: to}}
  cart: {form: carted, words: {preposition: to}}
  cost: {form: cost, words: {preposition: to}}
  deal: {form: dealt, words: {preposition: to}}
  deny: {form: denied, words: {preposition: to}}
  flip: {form: flipped, words: {preposition: to}}
  freight: {form: freighted, words: {preposition: to}}
  gift: {form: gifted, words: {preposition: to}}
  give: {form: gave, words: {preposition: to}}
  grant: {form: granted, words: {preposition: to}}
  guarantee: {form: guaranteed, words: {preposition: to}}
  hand: {form: handed, words: {preposition: to}}
  hawk: {form: hawked, words: {preposition: to}}
  issue: {form: issued, words: {preposition: to}}
  lend: {form: lent, words: {preposition: to}}
  loan: {form: loaned, words: {preposition: to}}
  offer: {form: offered, words: {preposition: to}}
  owe: {form: owed, words: {preposition: to}}
  pay: {form: paid, words: {preposition: to}}
  permit: {form: permitted, words: {preposition: to}}
  proffer: {form: proffered, words: {preposition: to}}
  promise: {form: promised, words: {preposition: to}}
  provide: {form: provided, words: {preposition: to}}
  refuse: {form: refused, words: {preposition: to}}
  repay: {form: repaid, words: {preposition: to}}
  serve: {form: served, words: {preposition: to}}
  show: {form: showed, words: {preposition: to}}
  slip: {form: slipped, words: {preposition: to}}
  toss: {form: tossed, words: {preposition: to}}
  trade: {form: traded, words: {preposition: to}}

  # With "to", and nearer PD: mostly moving, yielding and telling.
  consecrate: {form: consecrated, words: {preposition: to}}
  consign: {form: consigned, words: {preposition: to}}
  dedicate: {form: dedicated, words: {preposition: to}}
  describe: {form: described, words: {preposition: to}}
  direct: {form: directed, words: {preposition: to}}
  disclose: {form: disclosed, words: {preposition: to}}
  dispatch: {form: dispatched, words: {preposition: to}}
  divert: {form: diverted, words: {preposition: to}}
  donate: {form: donated, words: {preposition: to}}
  entrust: {form: entrusted, words: {preposition: to}}
  explain: {form: explained, words: {preposition: to}}
  extend: {form: extended, words: {preposition: to}}
  introduce: {form: introduced, words: {preposition: to}}
  mention: {form: mentioned, words: {preposition: to}}
  move: {form: moved, words: {preposition: to}}
  propel: {form: propelled, words: {preposition: to}}
  reallocate: {form: reallocated, words: {preposition: to}}
  redirect: {form: redirected, words: {preposition: to}}
  redistribute: {form: redistributed, words: {preposition: to}}
  reintroduce: {form: reintroduced, words: {preposition: to}}
  relay: {form: relayed, words: {preposition: to}}
  relinquish: {form: relinquished, words: {preposition: to}}
  repatriate: {form: repatriated, words: {preposition: to}}
  reroute: {form: rerouted, words: {preposition: to}}
  restore: {form: restored, words: {preposition: to}}
  resubmit: {form: resubmitted, words: {preposition: to}}
  return: {form: returned, words: {preposition: to}}
  reveal: {form: revealed, words: {preposition: to}}
  sacrifice: {form: sacrificed, words: {preposition: to}}
  shift: {form: shifted, words: {preposition: to}}
  submit: {form: submitted, words: {preposition: to}}
  surrender: {form: surrendered, words: {preposition: to}}
  take: {form: took, words: {preposition: to}}
  teleport: {form: teleported, words: {preposition: to}}
  tote: {form: toted, words: {preposition: to}}
  transfer: {form: transferred, words: {preposition: to}}
  transmit: {form: transmitted, words: {preposition: to}}
  unveil: {form: unveiled, words: {preposition: to}}

  # With "for", and nearer DO: mostly getting.
  borrow: {form: borrowed, words: {preposition: for}}
  cadge: {form: cadged, words: {preposition: for}}
  catch: {form: caught, words: {preposition: for}}
  cop: {form: copped, words: {preposition: for}}
  cut: {form: cut, words: {preposition: for}}
  draw: {form: drew, words: {preposition: for}}
  earn: {form: earned, words: {preposition: for}}
  fetch: {form: fetched, words: {preposition: for}}
  finagle: {form: finagled, words: {preposition: for}}
  gain: {form: gained, words: {preposition: for}}
  garner: {form: garnered, words: {preposition: for}}
  hook: {form: hooked, words: {preposition: for}}
  inherit: {form: inherited, words: {preposition: for}}
  land: {form: landed, words: {preposition: for}}
  leave: {form: left, words: {preposition: for}}
  mint: {form: minted, words: {preposition: for}}
  nab: {form: nabbed, words: {preposition: for}}
  net: {form: netted, words: {preposition: for}}
  order: {form: ordered, words: {preposition: for}}
  pilfer: {form: pilfered, words: {preposition: for}}
  receive: {form: received, words: {preposition: for}}
  regain: {form: regained, words: {preposition: for}}
  score: {form: scored, words: {preposition: for}}
  spare: {form: spared, words: {preposition: for}}
  steal: {form: stole, words: {preposition: for}}
  wangle: {form: wangled, words: {preposition: for}}
  wash: {form: washed, words: {preposition: for}}
  win: {form: won, words: {preposition: for}}

  # With "for", and nearer PD: mostly creating, choosing and tending.
  adjust: {form: adjusted, words: {preposition: for}}
  assemble: {form: assembled, words: {preposition: for}}
  choose: {form: chose, words: {preposition: for}}
  clean: {form: cleaned, words: {preposition: for}}
  concoct: {form: concocted, words: {preposition: for}}
  construct: {form: constructed, words: {preposition: for}}
  create: {form: created, words: {preposition: for}}
  customize: {form: customized, words: {preposition: for}}
  design: {form: designed, words: {preposition: for}}
  devise: {form: devised, words: {preposition: for}}
  duplicate: {form: duplicated, words: {preposition: for}}
  embellish: {form: embellished, words: {preposition: for}}
  engineer: {form: engineered, words: {preposition: for}}
  extract: {form: extracted, words: {preposition: for}}
  fabricate: {form: fabricated, words: {preposition: for}}
  hide: {form: hid, words: {preposition: for}}
  improvise: {form: improvised, words: {preposition: for}}
  invent: {form: invented, words: {preposition: for}}
  locate: {form: located, words: {preposition: for}}
  modify: {form: modified, words: {preposition: for}}
  pack: {form: packed, words: {preposition: for}}
  personalize: {form: personalized, words: {preposition: for}}
  polish: {form: polished, words: {preposition: for}}
  prepare: {form: prepared, words: {preposition: for}}
  preserve: {form: preserved, words: {preposition: for}}
  rebuild: {form: rebuilt, words: {preposition: for}}
  reclaim: {form: reclaimed, words: {preposition: for}}
  recover: {form: recovered, words: {preposition: for}}
  recreate: {form: recreated, words: {preposition: for}}
  redesign: {form: redesigned, words: {preposition: for}}
  refurbish: {form: refurbished, words: {preposition: for}}
  replicate: {form: replicated, words: {preposition: for}}
  retrieve: {form: retrieved, words: {preposition: for}}
  rework: {form: reworked, words: {preposition: for}}
  rinse: {form: rinsed, words: {preposition: for}}
  salvage: {form: salvaged, words: {preposition: for}}
  scavenge: {form: scavenged, words: {preposition: for}}
  scrub: {form: scrubbed, words: {preposition: for}}
  sculpt: {form: sculpted, words: {preposition: for}}
  select: {form: selected, words: {preposition: for}}
  shape: {form: shaped, words: {preposition: for}}
  stash: {form: stashed, words: {preposition: for}}
  synthesize: {form: synthesized, words: {preposition: for}}
  uncover: {form: uncovered, words: {preposition: for}}
  unearth: {form: unearthed, words: {preposition: for}}
  unpack: {form: unpacked, words: {preposition: for}}
  unwrap: {form: unwrapped, words: {preposition: for}}
