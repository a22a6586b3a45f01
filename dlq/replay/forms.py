from django import forms

from controlplane.forms import ProseField
from dlq.replay import plans


class ReplayForm(forms.Form):
    reason = ProseField(help_text="What was wrong, and why it will work now.")
    rate = forms.IntegerField(
        label="Records a second",
        initial=plans.DEFAULT_RATE,
        min_value=1,
        max_value=plans.MAX_RATE,
        help_text="It slows down if lag grows.",
    )
    canary = forms.IntegerField(
        initial=plans.DEFAULT_CANARY,
        min_value=1,
        max_value=plans.MAX_CANARY,
        help_text="These must succeed first.",
    )


class ReasonForm(forms.Form):
    reason = ProseField(help_text="For whoever looks next.")
