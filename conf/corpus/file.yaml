# Your own pairs.
_target_: ife.corpus.file.FileCorpus
# A CSV or TSV file with prime_verb, prime_do, prime_pd, target_verb, target_do and target_pd.
path: ???
