# Grade-school arithmetic, asked after five worked examples.
task: gsm8k
metadata: { version: 3.0 }

dataset_path: openai/gsm8k
dataset_name: main
test_split: test
fewshot_split: train
num_fewshot: 5

doc_to_text: |-
  Question: {{question}}
  End your response with the answer on the last line, formatted as: #### [number]
  Answer:
doc_to_target: answer
generation_kwargs: { until: ["</s>", "<|im_end|>"] }

# The last match counts, since a model may recite the examples before it answers.
filter_list:
  - name: strict-match
    filter:
      - { function: regex, group_select: -1, regex_pattern: '#### (\-?[0-9\.\,]+)' }
      - { function: take_first }
  - name: flexible-extract
    filter:
      - { function: regex, group_select: -1, regex_pattern: '(-?[$0-9.,]{2,})|(-?[0-9]+)' }
      - { function: take_first }
metric_list:
  - metric: exact_match
    ignore_case: true
    regexes_to_ignore: [",", '\$', "(?s).*#### ", '\.$']
