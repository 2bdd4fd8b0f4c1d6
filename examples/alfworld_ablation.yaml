# What do history, reasoning and the list of admissible commands each add? Each arm changes one thing.
#   agent-eval sweep examples/alfworld_ablation.yaml --model smollm --episodes 6

base:
  model: qwen2.5-3b
  env: alfworld_unseen

arms:
  default: {}
  no history: {history: 0}
  history 5: {history: 5}
  no reasoning: {prompt: action_only}
  no admissible list: {prompt: no_admissible}
