"""The payments team's consumers."""

from controlplane.demo import outside
from controlplane.demo.events import PaymentAuthorised, SaleCompleted
from towpath import BatchContext, Consumer, Context, Reject

capture = Consumer("payment-capture")
invoices = Consumer("invoice-writer")
ledger = Consumer("ledger-export")

VAT_PERCENT = {"BE": 21, "DE": 19, "FR": 20, "IE": 23, "NL": 21}


@capture.on("payment.authorised")
async def capture_payment(payment: PaymentAuthorised, ctx: Context) -> None:
    request = {"amount": payment.amount, "idempotency_key": ctx.idempotency_key}
    await outside.call_async(60, request)


@invoices.on("sale.completed")
def write_invoice(sale: SaleCompleted, ctx: Context) -> None:
    if sale.amount < 0:
        raise Reject("the amount is negative: a refund needs a credit note, not an invoice")
    # The demo's bug: the shop now ships to a country that is not in the table.
    percent = VAT_PERCENT[sale.country]
    vat = sale.amount * percent // (100 + percent)
    outside.call(15, {"invoice": sale.order_id, "net": sale.amount - vat, "vat": vat})


@ledger.on_batch("sale.completed")
def book_sales(sales: list[SaleCompleted], ctx: BatchContext) -> None:
    entries = []
    for index, sale in enumerate(sales):
        if sale.amount < 0:
            ctx.fail(index, Reject("the ledger takes no negative sale"))
            break
        entries.append((sale.order_id, sale.amount))
    outside.call(30, {"entries": entries})
