"""The payments team's consumers."""

from controlplane.demo import outside
from controlplane.demo.events import PaymentAuthorised, SaleCompleted
from towpath import Consumer, Context, Reject

capture = Consumer("payment-capture")
invoices = Consumer("invoice-writer")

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
