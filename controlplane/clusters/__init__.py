"""The Kafka clusters that Towpath knows, and every client that it makes for them."""
