# Passive and active. A language model listed the verbs, from several classes of meaning, and none was
# selected on any score.
like: dative

frames:
  passive: "{patient} {verb} by {agent}."
  active: "{agent} {verb} {patient}."

slots:
  agent: [person]
  patient: [person]

verbs:
  admire: {form: {active: admired, passive: was admired}}
  amaze: {form: {active: amazed, passive: was amazed}}
  amuse: {form: {active: amused, passive: was amused}}
  annoy: {form: {active: annoyed, passive: was annoyed}}
  arrest: {form: {active: arrested, passive: was arrested}}
  attack: {form: {active: attacked, passive: was attacked}}
  bite: {form: {active: bit, passive: was bitten}}
  chase: {form: {active: chased, passive: was chased}}
  elect: {form: {active: elected, passive: was elected}}
  follow: {form: {active: followed, passive: was followed}}
  frighten: {form: {active: frightened, passive: was frightened}}
  hate: {form: {active: hated, passive: was hated}}
  help: {form: {active: helped, passive: was helped}}
  hire: {form: {active: hired, passive: was hired}}
  impress: {form: {active: impressed, passive: was impressed}}
  injure: {form: {active: injured, passive: was injured}}
  invite: {form: {active: invited, passive: was invited}}
  kiss: {form: {active: kissed, passive: was kissed}}
  like: {form: {active: liked, passive: was liked}}
  rescue: {form: {active: rescued, passive: was rescued}}
  surprise: {form: {active: surprised, passive: was surprised}}
  thank: {form: {active: thanked, passive: was thanked}}
