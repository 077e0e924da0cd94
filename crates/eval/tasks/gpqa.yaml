# Graduate-level science with four choices. Each question is asked twice, with its choices shuffled.
task: gpqa_diamond_cot_n_shot
metadata: { version: 2.0 }

dataset_path: Idavidrein/gpqa
dataset_name: gpqa_diamond
validation_split: train
process_docs: utils.process_docs

# lm-eval sends this system message although no examples follow, and scores depend on it.
description: |
  Here are some example questions from experts. Answer the final question yourself, following the format of the previous questions exactly.
doc_to_text: "{{Question}}\n\n(A) {{A}}\n(B) {{B}}\n(C) {{C}}\n(D) {{D}}\n\n\
  Express your final answer as the corresponding option 'A', 'B', 'C', or 'D'.\n"
doc_to_target: answer
generation_kwargs: { until: ["</s>"] }

filter_list:
  - name: extract_abcd
    filter:
      - { function: regex, group_select: -1, regex_pattern: '(?i)\b\(?([A-D])\)?\b' }
      - { function: take_first }
metric_list:
  - { metric: exact_match, ignore_case: true }
