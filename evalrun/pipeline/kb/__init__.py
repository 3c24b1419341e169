"""Knowledge bases: from intents to the sentences that bear on them."""
