title: "A help desk: documents and a spreadsheet"
description: The bike-share service is invented, and the test set is model-labelled.
target: builtin
documents: docs/
questionsFile: testset.csv
metrics: [answerPassRate, recall@5, mrr]
matrix:
  params.topK: [1, 5]
skipControls: [paste]  # With no model, the built-in pipeline answers by quoting a passage.
gate:
  answerPassRate: {min: 0.7}
  recall@5: {min: 0.7}
