from hashlib import sha256

from towpath.audit import evidence
from towpath.audit.heads import heads_in

AT = "2026-02-04T00:00:00.000000Z"
EVENT = (
    '{"action":"pause.ended","actor":"owner","address":"","at":"2026-02-04T00:00:00.000000Z",'
    '"consumer":"billing","details":{"a":[1,null],"b":true},"exception":"","position":1,'
    '"reason":"caf\\u00e9\\n","request_id":"","subject":"pause 1","subject_id":"1",'
    '"subject_kind":"pause","team":"payments","ticket":"","token":""}'
)


def test_version_one_is_the_bytes_that_the_docs_describe():
    """Stored exports must open for ever, so a change to this test is a new version."""
    digest = sha256(EVENT.encode()).hexdigest()
    hash = sha256(f'[1,"",1,"{AT}","billing","{digest}"]'.encode()).hexdigest()
    lines = [
        '{"format":"towpath-audit-evidence","version":1,"consumer":"","since":"","until":"",'
        '"after_position":0,"after_hash":""}',
        f'{EVENT[:-1]},"hash":"{hash}"}}',
        '{"end":1}',
    ]
    log = [f'{{"message": "towpath-audit-head v1 1 {hash} {AT}"}}']
    proof = evidence.verify(lines, heads_in(log))
    assert (proof.events, proof.vouched.position) == (1, 1)
