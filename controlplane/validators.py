from django.core.exceptions import ValidationError

from towpath.names import check_name


def validate_name(name: str) -> None:
    try:
        check_name(name)
    except ValueError as error:
        raise ValidationError(f"{str(error).capitalize()}.") from error
