models:
  default: {baseUrl: "http://127.0.0.1:9/v1", model: m, pricing: {inputPricePerMillion: 1, outputPricePerMillion: 2}}
targets:
  tape: {type: recorded, file: outputs.jsonl}
defaultTarget: tape
