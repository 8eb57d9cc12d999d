"""A mail server that requires STARTTLS and a password, and prints each message as a line of JSON.

usage: smtp_server.py PORT CERT KEY USER PASSWORD
"""

import email
import email.policy
import json
import ssl
import sys
import threading

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

port, cert, key, user, password = sys.argv[1:]


class Printer:
    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        parts = {part.get_content_subtype(): part.get_content() for part in message.walk() if not part.is_multipart()}
        headers = {name.lower(): str(value) for name, value in message.items()}
        print(json.dumps({"recipients": envelope.rcpt_tos, "headers": headers, **parts}), flush=True)
        return "250 OK"


def authenticate(server, session, envelope, mechanism, given):
    return AuthResult(success=(given.login, given.password) == (user.encode(), password.encode()), handled=False)


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(cert, key)
Controller(
    Printer(), "127.0.0.1", int(port), tls_context=tls, require_starttls=True, auth_required=True, authenticator=authenticate
).start()
threading.Event().wait()
