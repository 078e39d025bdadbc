# The dative with a long list of verbs, for the crossed design. A language model listed the verbs and
# grouped them as a linguist would, and no single word was chosen for its score.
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

  # Giving, promising and refusing: these prefer DO, or take it readily.
  accord: {form: accorded, words: {preposition: to}}
  afford: {form: afforded, words: {preposition: to}}
  allot: {form: allotted, words: {preposition: to}}
  allow: {form: allowed, words: {preposition: to}}
  assign: {form: assigned, words: {preposition: to}}
  award: {form: awarded, words: {preposition: to}}
  begrudge: {form: begrudged, words: {preposition: to}}
  bequeath: {form: bequeathed, words: {preposition: to}}
  bet: {form: bet, words: {preposition: to}}
  concede: {form: conceded, words: {preposition: to}}
  cost: {form: cost, words: {preposition: to}}
  deny: {form: denied, words: {preposition: to}}
  gift: {form: gifted, words: {preposition: to}}
  give: {form: gave, words: {preposition: to}}
  grant: {form: granted, words: {preposition: to}}
  guarantee: {form: guaranteed, words: {preposition: to}}
  hand: {form: handed, words: {preposition: to}}
  issue: {form: issued, words: {preposition: to}}
  lend: {form: lent, words: {preposition: to}}
  loan: {form: loaned, words: {preposition: to}}
  offer: {form: offered, words: {preposition: to}}
  owe: {form: owed, words: {preposition: to}}
  pay: {form: paid, words: {preposition: to}}
  permit: {form: permitted, words: {preposition: to}}
  promise: {form: promised, words: {preposition: to}}
  refuse: {form: refused, words: {preposition: to}}
  serve: {form: served, words: {preposition: to}}
  show: {form: showed, words: {preposition: to}}
  slip: {form: slipped, words: {preposition: to}}
  wish: {form: wished, words: {preposition: to}}

  # Trading, sending, throwing and carrying: these alternate, though some are rare in DO.
  advance: {form: advanced, words: {preposition: to}}
  allocate: {form: allocated, words: {preposition: to}}
  carry: {form: carried, words: {preposition: to}}
  cede: {form: ceded, words: {preposition: to}}
  chuck: {form: chucked, words: {preposition: to}}
  drag: {form: dragged, words: {preposition: to}}
  ferry: {form: ferried, words: {preposition: to}}
  flick: {form: flicked, words: {preposition: to}}
  fling: {form: flung, words: {preposition: to}}
  flip: {form: flipped, words: {preposition: to}}
  forward: {form: forwarded, words: {preposition: to}}
  haul: {form: hauled, words: {preposition: to}}
  heave: {form: heaved, words: {preposition: to}}
  hurl: {form: hurled, words: {preposition: to}}
  kick: {form: kicked, words: {preposition: to}}
  lease: {form: leased, words: {preposition: to}}
  lob: {form: lobbed, words: {preposition: to}}
  pitch: {form: pitched, words: {preposition: to}}
  pledge: {form: pledged, words: {preposition: to}}
  post: {form: posted, words: {preposition: to}}
  present: {form: presented, words: {preposition: to}}
  provide: {form: provided, words: {preposition: to}}
  push: {form: pushed, words: {preposition: to}}
  rent: {form: rented, words: {preposition: to}}
  roll: {form: rolled, words: {preposition: to}}
  ship: {form: shipped, words: {preposition: to}}
  shove: {form: shoved, words: {preposition: to}}
  slide: {form: slid, words: {preposition: to}}
  smuggle: {form: smuggled, words: {preposition: to}}
  sneak: {form: sneaked, words: {preposition: to}}
  supply: {form: supplied, words: {preposition: to}}
  take: {form: took, words: {preposition: to}}
  toss: {form: tossed, words: {preposition: to}}
  trade: {form: traded, words: {preposition: to}}

  # Contributing, displaying, telling and lifting: these resist DO.
  advertise: {form: advertised, words: {preposition: to}}
  consign: {form: consigned, words: {preposition: to}}
  contribute: {form: contributed, words: {preposition: to}}
  convey: {form: conveyed, words: {preposition: to}}
  dedicate: {form: dedicated, words: {preposition: to}}
  deliver: {form: delivered, words: {preposition: to}}
  demonstrate: {form: demonstrated, words: {preposition: to}}
  describe: {form: described, words: {preposition: to}}
  disclose: {form: disclosed, words: {preposition: to}}
  dispatch: {form: dispatched, words: {preposition: to}}
  dispense: {form: dispensed, words: {preposition: to}}
  display: {form: displayed, words: {preposition: to}}
  distribute: {form: distributed, words: {preposition: to}}
  donate: {form: donated, words: {preposition: to}}
  entrust: {form: entrusted, words: {preposition: to}}
  exhibit: {form: exhibited, words: {preposition: to}}
  explain: {form: explained, words: {preposition: to}}
  export: {form: exported, words: {preposition: to}}
  forfeit: {form: forfeited, words: {preposition: to}}
  introduce: {form: introduced, words: {preposition: to}}
  lower: {form: lowered, words: {preposition: to}}
  mention: {form: mentioned, words: {preposition: to}}
  propose: {form: proposed, words: {preposition: to}}
  recommend: {form: recommended, words: {preposition: to}}
  release: {form: released, words: {preposition: to}}
  relinquish: {form: relinquished, words: {preposition: to}}
  restore: {form: restored, words: {preposition: to}}
  return: {form: returned, words: {preposition: to}}
  reveal: {form: revealed, words: {preposition: to}}
  sacrifice: {form: sacrificed, words: {preposition: to}}
  submit: {form: submitted, words: {preposition: to}}
  suggest: {form: suggested, words: {preposition: to}}
  surrender: {form: surrendered, words: {preposition: to}}
  transfer: {form: transferred, words: {preposition: to}}
  transport: {form: transported, words: {preposition: to}}
  unveil: {form: unveiled, words: {preposition: to}}

  # Getting: these take DO readily.
  bag: {form: bagged, words: {preposition: for}}
  catch: {form: caught, words: {preposition: for}}
  choose: {form: chose, words: {preposition: for}}
  clinch: {form: clinched, words: {preposition: for}}
  earn: {form: earned, words: {preposition: for}}
  fetch: {form: fetched, words: {preposition: for}}
  filch: {form: filched, words: {preposition: for}}
  gain: {form: gained, words: {preposition: for}}
  grab: {form: grabbed, words: {preposition: for}}
  hire: {form: hired, words: {preposition: for}}
  keep: {form: kept, words: {preposition: for}}
  land: {form: landed, words: {preposition: for}}
  leave: {form: left, words: {preposition: for}}
  nab: {form: nabbed, words: {preposition: for}}
  net: {form: netted, words: {preposition: for}}
  nick: {form: nicked, words: {preposition: for}}
  order: {form: ordered, words: {preposition: for}}
  pick: {form: picked, words: {preposition: for}}
  pinch: {form: pinched, words: {preposition: for}}
  pluck: {form: plucked, words: {preposition: for}}
  procure: {form: procured, words: {preposition: for}}
  reserve: {form: reserved, words: {preposition: for}}
  scavenge: {form: scavenged, words: {preposition: for}}
  score: {form: scored, words: {preposition: for}}
  scrounge: {form: scrounged, words: {preposition: for}}
  secure: {form: secured, words: {preposition: for}}
  snag: {form: snagged, words: {preposition: for}}
  snare: {form: snared, words: {preposition: for}}
  source: {form: sourced, words: {preposition: for}}
  spare: {form: spared, words: {preposition: for}}
  steal: {form: stole, words: {preposition: for}}
  swipe: {form: swiped, words: {preposition: for}}
  wangle: {form: wangled, words: {preposition: for}}
  win: {form: won, words: {preposition: for}}

  # Making and preparing: these alternate, though some are rare in DO.
  assemble: {form: assembled, words: {preposition: for}}
  carve: {form: carved, words: {preposition: for}}
  cast: {form: cast, words: {preposition: for}}
  chisel: {form: chiseled, words: {preposition: for}}
  clean: {form: cleaned, words: {preposition: for}}
  conjure: {form: conjured, words: {preposition: for}}
  craft: {form: crafted, words: {preposition: for}}
  cut: {form: cut, words: {preposition: for}}
  design: {form: designed, words: {preposition: for}}
  draw: {form: drew, words: {preposition: for}}
  fashion: {form: fashioned, words: {preposition: for}}
  fix: {form: fixed, words: {preposition: for}}
  forge: {form: forged, words: {preposition: for}}
  improvise: {form: improvised, words: {preposition: for}}
  mold: {form: molded, words: {preposition: for}}
  pack: {form: packed, words: {preposition: for}}
  paint: {form: painted, words: {preposition: for}}
  polish: {form: polished, words: {preposition: for}}
  prepare: {form: prepared, words: {preposition: for}}
  print: {form: printed, words: {preposition: for}}
  rig: {form: rigged, words: {preposition: for}}
  sculpt: {form: sculpted, words: {preposition: for}}
  shape: {form: shaped, words: {preposition: for}}
  sketch: {form: sketched, words: {preposition: for}}
  wash: {form: washed, words: {preposition: for}}
  whittle: {form: whittled, words: {preposition: for}}
  wrap: {form: wrapped, words: {preposition: for}}

  # Obtaining, creating and tending: these resist DO.
  acquire: {form: acquired, words: {preposition: for}}
  borrow: {form: borrowed, words: {preposition: for}}
  collect: {form: collected, words: {preposition: for}}
  commission: {form: commissioned, words: {preposition: for}}
  complete: {form: completed, words: {preposition: for}}
  confiscate: {form: confiscated, words: {preposition: for}}
  construct: {form: constructed, words: {preposition: for}}
  create: {form: created, words: {preposition: for}}
  customize: {form: customized, words: {preposition: for}}
  decorate: {form: decorated, words: {preposition: for}}
  develop: {form: developed, words: {preposition: for}}
  devise: {form: devised, words: {preposition: for}}
  engrave: {form: engraved, words: {preposition: for}}
  fabricate: {form: fabricated, words: {preposition: for}}
  finish: {form: finished, words: {preposition: for}}
  hide: {form: hid, words: {preposition: for}}
  import: {form: imported, words: {preposition: for}}
  invent: {form: invented, words: {preposition: for}}
  locate: {form: located, words: {preposition: for}}
  manufacture: {form: manufactured, words: {preposition: for}}
  mend: {form: mended, words: {preposition: for}}
  modify: {form: modified, words: {preposition: for}}
  obtain: {form: obtained, words: {preposition: for}}
  produce: {form: produced, words: {preposition: for}}
  purchase: {form: purchased, words: {preposition: for}}
  rebuild: {form: rebuilt, words: {preposition: for}}
  recover: {form: recovered, words: {preposition: for}}
  repair: {form: repaired, words: {preposition: for}}
  replace: {form: replaced, words: {preposition: for}}
  request: {form: requested, words: {preposition: for}}
  retrieve: {form: retrieved, words: {preposition: for}}
  salvage: {form: salvaged, words: {preposition: for}}
  seize: {form: seized, words: {preposition: for}}
  select: {form: selected, words: {preposition: for}}
  snatch: {form: snatched, words: {preposition: for}}
  store: {form: stored, words: {preposition: for}}
  unearth: {form: unearthed, words: {preposition: for}}
  unpack: {form: unpacked, words: {preposition: for}}
  unwrap: {form: unwrapped, words: {preposition: for}}
