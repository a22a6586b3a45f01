# Must not block. No owner or effect is stated, so the review asks for them.
kafkaConsumer:
  consumers:
    invoice-projector:
      topic: invoice-events
      groupId: invoice-projector
      autoCommit: false
      ackMode: manual
      concurrency: 6
      maxPollRecords: 100
      maxPollIntervalMs: 300000
      autoOffsetReset: earliest
      idempotency:
        strategy: aggregate-version-upsert
        processedMessageTable: true
      ordering:
        key: invoiceId
        sequenceField: aggregateVersion
        gapPolicy: park-key-and-alert
      errorHandling:
        retryStrategy: blocking
        maxAttempts: 3
        dltTopic: invoice-events.invoice-projector.dlt
      observability:
        lagAlertSeconds: 30
        dltAlert: true
        rebalanceAlert: true
