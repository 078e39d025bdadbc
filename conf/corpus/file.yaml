# Your own stimuli, in a CSV, TSV or xlsx file. Its header shows which layout it has.
_target_: ife.corpus.files.stimuli.FileCorpus
path: ???
# Your titles for the layout's columns, as in {prime_verb: V1, target_verb: V2}.
columns: null
# The two structures, the measured one first. null takes them from the file.
structures: null
# The primes' further conditions, as in [baseline]. null takes them from the file, and [] takes none.
conditions: null
# Divides a sentence into regions, as in "The vet|fed|the goat." null scores it as text.
region_mark: "|"
# true leaves "a man sent us a pie ." as it is.
verbatim: false
# false scores rows that look like mistakes, such as twins with different words.
check_rows: true
# null reads Unicode. Otherwise the file's encoding, such as cp1252.
encoding: null
sheet: null
# The most items into which a list of sentence pairs is crossed.
max_items: 8000
seed: ${seed}
