"""Reads what Trunkline has sent with other people's libraries, and prints what they found as JSON.

Usage: events.py webhook SECRET HEADERS BODY
       events.py mail FOLDER

It does not check how a mail program or a calendar shows a message.
"""

import email
import email.policy
import json
import sys
from pathlib import Path

import icalendar
import standardwebhooks


def read_mail(path):
    message = email.message_from_bytes(path.read_bytes(), policy=email.policy.strict)
    found = {name.lower(): str(value) for name, value in message.items()}
    found["text"] = message.get_body(["plain"]).get_content()
    for attachment in message.iter_attachments():
        (entry,) = icalendar.Calendar.from_ical(attachment.get_content()).walk("VEVENT")
        found["entry"] = {name: str(entry[name]) for name in ["uid", "status", "description"]}
        found["entry"]["start"] = entry.start.isoformat()
    return found


if sys.argv[1] == "webhook":
    secret, headers, body = sys.argv[2:]
    print(json.dumps(standardwebhooks.Webhook(secret).verify(body, json.loads(headers))))
else:
    print(json.dumps([read_mail(path) for path in Path(sys.argv[2], "new").iterdir()]))
