"""Background work as leased rows. A Celery message only wakes a worker."""
