"""The local stack: private PostgreSQL, Valkey and Kafka servers, and what supervises them."""
