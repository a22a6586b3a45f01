# The shop's consumers, as their teams first register them.
kafkaConsumer:
  consumers:
    payment-capture:
      description: Asks the card provider to capture each authorised payment.
      topic: shop.payments
      groupId: payment-capture
      owner: &payments
        team: payments
        contact: "#payments-on-call"
        runbook: https://wiki.example.com/runbooks/payments
      effect: external
      idempotency: { strategy: idempotency-key }
      ordering: { key: order_id, gapPolicy: continue-and-report }
      payload: &envelope { eventId: id, eventType: type }
      concurrency: 4
      <<: &reviewed
        sessionTimeoutMs: 10000
        instances: 2
        downstreamCapacity: 20
        handlerP99Ms: 1000
        answers:
          thread-safety: Yes, the handlers share no state.
          old-schemas: Yes, fields are only ever added.
          hot-partition: Yes, outside a flash sale.
          private-logs: Yes, the handlers log nothing.
          tested-duplicates: Yes, with the test kit.
          tested-on-kafka: Yes, before each release.

    invoice-writer:
      description: Works out VAT and files an invoice for each sale, from the site or the tills.
      topic: shop.sales
      groupId: invoice-writer
      ordering: { scope: none }
      owner: *payments
      effect: external
      idempotency: { strategy: natural }
      payload: *envelope
      errorHandling: &quick-retries { maxAttempts: 3, backoffMs: 200 }
      replay: { allowRepair: true }
      concurrency: 3
      <<: *reviewed

    ledger-export:
      description: Books sales in the ledger, in batches. It stops rather than leave one out.
      topic: shop.sales
      groupId: ledger-export
      ordering: { scope: partition }
      owner: *payments
      effect: external
      idempotency: { strategy: natural }
      payload: *envelope
      errorHandling: { batchPolicy: stop-at-failure }
      <<: *reviewed

    settlement:
      description: A Spring service that submits each payment to its acquirer.
      mode: observed
      client: java
      topic: shop.payments
      groupId: settlement
      owner: *payments
      effect: external
      autoCommit: false
      maxPollRecords: 50
      idempotency: { strategy: idempotency-key }
      ordering: { scope: none }
      payload: *envelope
      errorHandling: { dltTopic: shop.payments.DLT }
      replay: { retryHorizonSeconds: 10 }
      <<: *reviewed

    pick-lists:
      description: Tells the warehouse which shelves to visit for each order.
      topic: shop.orders
      groupId: pick-lists
      mask: [email]
      ordering: { scope: none }
      owner: &fulfilment
        team: fulfilment
        contact: "#warehouse-systems"
        runbook: https://wiki.example.com/runbooks/fulfilment
      effect: external
      idempotency: { strategy: natural }
      payload: *envelope
      errorHandling: *quick-retries
      concurrency: 6
      <<: *reviewed

    stock-levels:
      description: Copies each product's stock level to the warehouse system, in order.
      topic: shop.stock
      groupId: stock-levels
      owner: *fulfilment
      effect: external
      idempotency: { strategy: natural }
      ordering: { key: sku, gapPolicy: continue-and-report }
      payload: *envelope
      observability: { lagAlertSeconds: 10 }
      concurrency: 6
      maxPollRecords: 10
      <<: *reviewed

    stock-book:
      description: Books each movement of goods in the warehouse's database, once and in order.
      topic: shop.movements
      groupId: stock-book
      owner: *fulfilment
      effect: database
      idempotency: { strategy: inbox, retentionDays: 1 }
      ordering: { key: sku, sequenceField: number, firstSequence: 1, maxParked: 1000 }
      payload: *envelope
      errorHandling: *quick-retries
      concurrency: 2
      <<: *reviewed

    best-sellers:
      description: Counts orders in batches, for the front page's list of best sellers.
      topic: shop.orders
      groupId: best-sellers
      ordering: { scope: none }
      owner: &storefront
        team: storefront
        contact: "#storefront"
        runbook: https://wiki.example.com/runbooks/storefront
      effect: none
      profile: high-throughput
      payload: *envelope
      <<: *reviewed

    order-emails:
      description: Emails the customer a confirmation of each order.
      topic: shop.orders
      groupId: order-emails
      ordering: { scope: none }
      owner: *storefront
      effect: external
      idempotency: { strategy: idempotency-key }
      autoOffsetReset: latest
      payload: *envelope
      concurrency: 4
      <<: *reviewed

    # It also reads shop.stock, which is drift. Its client's auto commit needs a waiver.
    search-indexer:
      description: Ranks the site's search results by what sells.
      mode: observed
      client: librdkafka
      topic: shop.orders
      groupId: search-indexer
      owner: *storefront
      effect: none
      ordering: { scope: none }
      <<: *reviewed

    # It would lose points in a crash, award them twice after one, and apply them out of order.
    loyalty-points:
      description: Adds points to a customer's balance for each payment.
      topic: shop.payments
      groupId: loyalty-points
      owner: *storefront
      effect: database
      autoCommit: true
      ordering: { key: order_id }
      errorHandling: { retryStrategy: retry-topics }
      payload: *envelope
