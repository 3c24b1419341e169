# evalrun's settings. Nothing here is needed for the example suites: uncomment what you use.
# Paths are relative to this file, and ${NAME} reads an environment variable, or one in .env.

# Models, by role: fast, deep, decision, judge. `default` serves any role.
# models:
#   default:
#     provider: openai                     # any OpenAI-compatible server; or: anthropic
#     baseUrl: http://127.0.0.1:11434/v1   # Ollama
#     model: llama3.2
#     # apiKeyEnv: MY_KEY
#     # pricing: {inputPricePerMillion: 0.15, outputPricePerMillion: 0.60}

# For kb-dense and semantic search. `local` needs the embeddings extra.
# embeddings: {provider: local}

# Your own systems. Choose one with --target, a suite's "target", or defaultTarget.
# targets:
#   my-rag:
#     type: http
#     url: http://127.0.0.1:8000/ask
#     headers: {Authorization: "Bearer ${RAG_TOKEN}"}
#     body: {q: "{{input}}", k: "{{params.topK}}"}
#     answer: answer                       # JMESPath into the reply, or into each event of a stream
#     context: sources                     # texts, or objects with text and an id
#     documentId: id                       # JMESPath to the document's id in a passage, such as metadata.source
#   in-process: {type: python, call: "myapp.rag:answer"}
#   last-night: {type: recorded, file: outputs.jsonl}
# defaultTarget: my-rag

# Folders outside suites/ that a suite may read, such as its documents.
# allowPaths: [docs]

# Your own pipeline stages, oracles, targets and drivers.
# plugins: ["myapp.evals:MyRetriever"]
