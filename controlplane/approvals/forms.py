from django import forms

from controlplane.forms import ProseField


class BoundForm(forms.Form):
    digest = forms.CharField(widget=forms.HiddenInput)


class DecisionForm(BoundForm):
    comment = ProseField(required=False, help_text="Needed to send back or withdraw.")


class ConsentForm(BoundForm):
    comment = ProseField(required=False, help_text="Needed to refuse, which sends it back.")


class BreakGlassForm(BoundForm):
    reason = ProseField(help_text="Why this cannot wait for a second person.")


class ReviewForm(forms.Form):
    comment = ProseField(help_text="What you checked, and what you found.")
