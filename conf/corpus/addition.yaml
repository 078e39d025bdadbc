# A solved problem as the prime, and the answer to another as the target.
_target_: ife.corpus.generated.tasks.TaskCorpus
# addition, multiplication, capitals, or a table with a column for each field of the template.
task: addition
template: "{a} + {b} = {answer}."
demonstrations: 100
targets: 50
# A few-shot prompt: this many demonstrations in all, of which only the last varies.
primes_in_a_row: 1
# false takes a cell such as NA or - for a real value.
check_rows: true
seed: ${seed}
