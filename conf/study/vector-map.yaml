# How much a vector primes at each layer and position. experiment=vector-map runs it.
_target_: ife.studies.vector_map.VectorMap
name: vector-map
# null is every block.
layers: null
positions: [0, 1, 2, 3, 4, all]
# How many of the corpus's items are scored in each cell.
pairs: 100
