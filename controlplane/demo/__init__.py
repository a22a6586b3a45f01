"""A small shop on live traffic. It uses Towpath as any team would: by the API and `towpath run`."""
