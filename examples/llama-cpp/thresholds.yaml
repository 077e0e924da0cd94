default:
  gsm8k: 0.90
models:
  # A model of 135 million parameters gets almost no GSM8K question right. Its eval still fails if
  # the engine leaves a question unanswered.
  smollm2:
    gsm8k: 0
