from django.db import migrations

from towpath.stores.schema import STEPS


class Migration(migrations.Migration):
    operations = [
        migrations.RunSQL(
            [STEPS[0]], "DROP TABLE towpath_parked, towpath_keys, towpath_inbox, towpath_schema"
        )
    ]
