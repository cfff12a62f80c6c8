"""A client of the server's HTTP port that uses only the standard library."""

import http.client
import json
import ssl
from collections import namedtuple
from urllib.parse import urlencode, urlsplit

from support.polling import TIMEOUT_SECONDS

Response = namedtuple("Response", "code body headers")


class HttpClient:
    """Keyword `parameters` of a request go in its query string."""

    def __init__(self, server, token=None, ca=None):
        self.url = urlsplit(server.dashboard)
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._ca = ca

    def connect(self):
        if not self._ca:
            return http.client.HTTPConnection(self.url.netloc, timeout=TIMEOUT_SECONDS)
        return http.client.HTTPSConnection(self.url.netloc, timeout=TIMEOUT_SECONDS,
                                           context=ssl.create_default_context(cafile=self._ca))

    def get(self, path, headers=None, **parameters):
        return self._send_request("GET", path, None, headers, parameters)

    def post(self, path, body="", headers=None, **parameters):
        """A dict `body` is sent as JSON."""
        body = json.dumps(body) if isinstance(body, dict) else body
        headers = {"Content-Type": "application/json", **(headers or {})}
        return self._send_request("POST", path, body, headers, parameters)

    def _send_request(self, method, path, body, headers, parameters):
        connection = self.connect()
        try:
            connection.request(method, f"{path}?{urlencode(parameters)}", body,
                               {**self._headers, **(headers or {})})
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        is_json = text and response.headers["Content-Type"] == "application/json"
        return Response(response.status, json.loads(text) if is_json else text, response.headers)
