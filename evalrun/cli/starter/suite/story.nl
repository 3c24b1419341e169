# The north light

Marta Holm keeps the north light. The lamp burns rapeseed oil, and is lit at dusk.

# The harbour

The ferry leaves the harbour at seven each morning. Its captain is Jonas Vik.
