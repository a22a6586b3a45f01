# The shop's consumers, as their teams first register them.
kafkaConsumer:
  consumers:
    payment-capture:
      description: Asks the card provider to capture each authorised payment.
      topic: shop.payments
      groupId: payment-capture
      owner: { team: payments, contact: "#payments-on-call" }
      effect: external
      idempotency: { strategy: idempotency-key }
      ordering: { key: order_id, gapPolicy: continue-and-report }
      payload: &envelope { eventId: id, eventType: type }
      concurrency: 4
      sessionTimeoutMs: 10000

    invoice-writer:
      description: Works out VAT and files an invoice for each sale, from the site or the tills.
      topic: shop.sales
      groupId: invoice-writer
      owner: { team: payments, contact: "#payments-on-call" }
      effect: external
      idempotency: { strategy: natural }
      payload: *envelope
      errorHandling: &quick-retries { maxAttempts: 3, backoffMs: 200 }
      concurrency: 3
      sessionTimeoutMs: 10000

    ledger-export:
      description: Books sales in the ledger, in batches. It stops rather than leave one out.
      topic: shop.sales
      groupId: ledger-export
      owner: { team: payments, contact: "#payments-on-call" }
      effect: external
      idempotency: { strategy: natural }
      payload: *envelope
      errorHandling: { batchPolicy: stop-at-failure }
      sessionTimeoutMs: 10000

    pick-lists:
      description: Tells the warehouse which shelves to visit for each order.
      topic: shop.orders
      groupId: pick-lists
      owner: { team: fulfilment, contact: "#warehouse-systems" }
      effect: external
      idempotency: { strategy: natural }
      payload: *envelope
      errorHandling: *quick-retries
      concurrency: 6
      sessionTimeoutMs: 10000

    stock-levels:
      description: Copies each product's stock level to the warehouse system, in order.
      topic: shop.stock
      groupId: stock-levels
      owner: { team: fulfilment, contact: "#warehouse-systems" }
      effect: external
      idempotency: { strategy: natural }
      ordering: { key: sku, gapPolicy: continue-and-report }
      payload: *envelope
      observability: { lagAlertSeconds: 10 }
      concurrency: 6
      maxPollRecords: 10
      sessionTimeoutMs: 10000

    stock-book:
      description: Books each movement of goods in the warehouse's database, once and in order.
      topic: shop.movements
      groupId: stock-book
      owner: { team: fulfilment, contact: "#warehouse-systems" }
      effect: database
      idempotency: { strategy: inbox, retentionDays: 1 }
      ordering: { key: sku, sequenceField: number, firstSequence: 1, maxParked: 1000 }
      payload: *envelope
      errorHandling: *quick-retries
      concurrency: 2
      sessionTimeoutMs: 10000

    best-sellers:
      description: Counts orders in batches, for the front page's list of best sellers.
      topic: shop.orders
      groupId: best-sellers
      owner: { team: storefront, contact: "#storefront" }
      effect: none
      profile: high-throughput
      payload: *envelope
      sessionTimeoutMs: 10000

    order-emails:
      description: Emails the customer a confirmation of each order.
      topic: shop.orders
      groupId: order-emails
      owner: { team: storefront, contact: "#storefront" }
      effect: external
      idempotency: { strategy: idempotency-key }
      autoOffsetReset: latest
      payload: *envelope
      concurrency: 4
      sessionTimeoutMs: 10000

    # It would lose points in a crash, award them twice after one, and apply them out of order.
    loyalty-points:
      description: Adds points to a customer's balance for each payment.
      topic: shop.payments
      groupId: loyalty-points
      owner: { team: storefront, contact: "#storefront" }
      effect: database
      autoCommit: true
      ordering: { key: order_id }
      errorHandling: { retryStrategy: retry-topics }
      payload: *envelope
