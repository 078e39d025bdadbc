# The dative alternation. The 22 verbs, their prepositions and their restrictions on themes are
# those of Zhou, Frank and McCoy (2025). The nouns were listed and classed by a language model, as
# everyday countable words, and were not selected on any score.

# The first frame is the structure whose share is measured.
frames:
  PD: "{subject} {verb} {theme} {preposition} {recipient}."
  DO: "{subject} {verb} {recipient} {theme}."

# For the crossed design: a prime with the verb in neither structure, and the verbs of the targets.
alone: "{subject} {verb} {theme}."
target_verbs: [bring, feed, buy, find]

# The word classes that may fill each noun phrase.
slots:
  subject: [person]
  theme: [object, food, drink]
  recipient: [person, group]

# Each determiner's form before a consonant and before a vowel.
determiners:
  a: [a, an]
  the: [the, the]

# `form` and `words` fill the frame as they stand; `slots` narrow the classes above for one verb.
verbs:
  bring: {form: brought, words: {preposition: to}}
  buy: {form: bought, words: {preposition: for}}
  catch: {form: caught, words: {preposition: for}, slots: {theme: [object]}}
  deliver: {form: delivered, words: {preposition: for}}
  design: {form: designed, words: {preposition: for}, slots: {theme: [object]}}
  draw: {form: drew, words: {preposition: for}, slots: {theme: [object]}}
  feed: {form: fed, words: {preposition: to}, slots: {theme: [food]}}
  find: {form: found, words: {preposition: for}}
  get: {form: got, words: {preposition: for}}
  give: {form: gave, words: {preposition: to}}
  keep: {form: kept, words: {preposition: for}}
  leave: {form: left, words: {preposition: for}}
  make: {form: made, words: {preposition: for}, slots: {theme: [object]}}
  promise: {form: promised, words: {preposition: to}}
  purchase: {form: purchased, words: {preposition: for}}
  save: {form: saved, words: {preposition: for}}
  sell: {form: sold, words: {preposition: to}}
  send: {form: sent, words: {preposition: to}}
  show: {form: showed, words: {preposition: to}}
  supply: {form: supplied, words: {preposition: to}}
  take: {form: took, words: {preposition: to}, slots: {theme: [object]}}
  throw: {form: threw, words: {preposition: to}}

# Control primes and fillers, which have neither structure.
neutral: [
  "{phrase} slept.", "{phrase} laughed loudly.", "{phrase} arrived late.", "{phrase} smiled.",
  "{phrase} waited outside.", "{phrase} sneezed twice.", "{phrase} fell ill.", "{phrase} blushed.",
  "{phrase} swam daily.", "{phrase} hesitated.", "{phrase} stood still.", "{phrase} yawned."]

pronouns: [me, you, us, him, them, her, it]

# A noun's first letter decides between "a" and "an", so there is no "hour" or "uniform" here.
nouns:
  person: [
    agent, architect, artist, athlete, aunt, author, baker, banker, boss, captain, chef, clerk,
    client, coach, colleague, cousin, customer, dancer, dentist, detective, director, doctor,
    driver, editor, engineer, farmer, girl, grandmother, guard, husband, inspector, journalist,
    judge, landlord, lawyer, librarian, man, mechanic, merchant, musician, neighbor, nephew, niece,
    nurse, officer, owner, painter, parent, passenger, pilot, poet, priest, queen, reporter,
    sailor, scientist, secretary, senator, singer, sister, soldier, stranger, teacher, tourist,
    visitor, woman]
  group: [charity, choir, committee, company, crew, family, school, team]
  object: [
    basket, bell, belt, bicycle, blanket, book, bottle, bowl, bucket, candle, chair, clock, cup,
    doll, drum, envelope, flag, hammer, helmet, jacket, key, ladder, lamp, map, mirror, necklace,
    pencil, pillow, ring, rope, scarf, shirt, spoon, towel, toy, umbrella]
  food: [apple, banana, cake, carrot, cookie, egg, pizza, sandwich]
  drink: [beer, cocktail, coffee, soda]
