"""`python -m benchmarks.estate MODULE.FUNCTION FILE`: the result replaces the arguments in FILE."""

import json
import sys
from pathlib import Path

import django
from django.utils.module_loading import import_string

django.setup()
function, letter = import_string(f"{__package__}.{sys.argv[1]}"), Path(sys.argv[2])
letter.write_text(json.dumps(function(*json.loads(letter.read_text()))))
