"""Chat providers, pinning and failover, the reply cache, prices and embeddings."""
