# A complement clause with and without "that". A language model listed the verbs and predicates, and
# none was selected on any score.
like: dative

frames:
  that: "{subject} {verb} that {embedded_subject} {predicate}."
  zero: "{subject} {verb} {embedded_subject} {predicate}."

slots:
  subject: [person]
  embedded_subject: [person]
  predicate: [predicate]

# These take no determiner.
bare_slots: [predicate]

verbs:
  admit: {form: admitted}
  announce: {form: announced}
  argue: {form: argued}
  assume: {form: assumed}
  believe: {form: believed}
  claim: {form: claimed}
  confirm: {form: confirmed}
  discover: {form: discovered}
  doubt: {form: doubted}
  explain: {form: explained}
  feel: {form: felt}
  guess: {form: guessed}
  hear: {form: heard}
  hope: {form: hoped}
  insist: {form: insisted}
  know: {form: knew}
  notice: {form: noticed}
  realize: {form: realized}
  reveal: {form: revealed}
  say: {form: said}
  suppose: {form: supposed}
  think: {form: thought}

nouns:
  predicate: [
    needed money, missed lunch, spoke French, lived nearby, worked hard, played chess, owned horses,
    drank tea, retired early, traveled often, looked tired, wrote novels, sang badly, grew roses]
