# The dative alternation. The 22 verbs, their prepositions and their restrictions on themes are
# those of Zhou, Frank and McCoy (2025). The nouns were listed and classed by a language model, as
# everyday countable words, and were not selected on any score.

# The first frame is the structure whose share is measured.
frames:
  PD: "{subject} {verb} {theme} {preposition} {recipient}."
  DO: "{subject} {verb} {recipient} {theme}."

# The word classes that may fill each noun phrase.
slots:
  subject: [person]
  theme: [object, food, drink]
  recipient: [person, group]

# Each determiner's form before a consonant and before a vowel.
determiners:
  a: [a, an]
  the: [the, the]

# `words` fill the frame as they stand; `slots` narrow the classes above for one verb.
verbs:
  bring: {words: {verb: brought, preposition: to}}
  buy: {words: {verb: bought, preposition: for}}
  catch: {words: {verb: caught, preposition: for}, slots: {theme: [object]}}
  deliver: {words: {verb: delivered, preposition: for}}
  design: {words: {verb: designed, preposition: for}, slots: {theme: [object]}}
  draw: {words: {verb: drew, preposition: for}, slots: {theme: [object]}}
  feed: {words: {verb: fed, preposition: to}, slots: {theme: [food]}}
  find: {words: {verb: found, preposition: for}}
  get: {words: {verb: got, preposition: for}}
  give: {words: {verb: gave, preposition: to}}
  keep: {words: {verb: kept, preposition: for}}
  leave: {words: {verb: left, preposition: for}}
  make: {words: {verb: made, preposition: for}, slots: {theme: [object]}}
  promise: {words: {verb: promised, preposition: to}}
  purchase: {words: {verb: purchased, preposition: for}}
  save: {words: {verb: saved, preposition: for}}
  sell: {words: {verb: sold, preposition: to}}
  send: {words: {verb: sent, preposition: to}}
  show: {words: {verb: showed, preposition: to}}
  supply: {words: {verb: supplied, preposition: to}}
  take: {words: {verb: took, preposition: to}, slots: {theme: [object]}}
  throw: {words: {verb: threw, preposition: to}}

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
