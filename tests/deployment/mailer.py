"""One managed consumer on a running product."""

from controlplane.demo.company import set_up_company
from controlplane.stack.ports import free_port
from controlplane.stack.product import Product
from tests.support import unique, until
from towpath.names import CONTROL_TOPIC
from towpath.wire.control import ControlRecord


def start_product(launcher, folder, database_url, broker_url):
    product = Product(
        launcher,
        folder / "secrets",
        port=free_port(),
        database_url=database_url,
        broker_url=broker_url,
        demo=True,
    )
    product.environment |= {"TOWPATH_HOME": str(folder), "TOWPATH_LOG_FORMAT": "json"}
    product.start()
    return product


class Mailer:
    def __init__(self, product, kafka):
        self.name, self._kafka = unique("mailer"), kafka
        company = self.move_to(product)
        definition = {
            "name": self.name,
            "cluster": company.cluster,
            "topics": [kafka.create_topic()],
            "groupId": self.name,
            "owner": {"team": company.team},
        }
        self.approve(self.owner.post("consumers/", definition=definition))
        until(lambda: f"{self.name}.dlt" in kafka.admin.list_topics(timeout=10).topics, 60)
        until(self.control_records, 60)

    def move_to(self, product):
        company = set_up_company(product, self._kafka.bootstrap)
        self.owner, self._reviewer = company.client("owner"), company.client("reviewer")
        return company

    def approve(self, subject):
        self._reviewer.post(f"approvals/{subject['approval']['id']}/approve/")

    def fail(self, value):
        """Returns the dead letter, once the watcher has stored it."""
        known = {letter["id"] for letter in self.owner.each("dead-letters/")}
        self._kafka.produce(f"{self.name}.dlt", [{"value": value}])
        [new] = until(
            lambda: [x for x in self.owner.each("dead-letters/") if x["id"] not in known], 90
        )
        return new

    def ask_replay(self, letter):
        asked = {"consumer": self.name, "dead_letters": [letter["id"]], "reason": "Fixed"}
        return self.owner.post("replays/", **asked)

    def send(self, replay):
        self.approve(replay)
        until(lambda: self.owner.get(f"replays/{replay['id']}/")["sent"], 90)

    def replayed(self):
        return [message.value() for message in self._kafka.read(f"{self.name}.replay")]

    def control_records(self):
        ours = (m for m in self._kafka.read(CONTROL_TOPIC) if m.key() == self.name.encode())
        return [ControlRecord.decode(message.value()) for message in ours]
