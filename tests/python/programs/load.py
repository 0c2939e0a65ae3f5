"""load.py PORT ENDPOINT...: requests each 20 times from four threads, and prints the sums of the
answers as JSON."""

import collections
import http.client
import json
import sys
from concurrent.futures import ThreadPoolExecutor


def fetch(endpoint):
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    connection.request("GET", "/" + endpoint)
    return endpoint, int(connection.getresponse().read())


sums = collections.Counter()
with ThreadPoolExecutor(4) as pool:
    for endpoint, nanoseconds in pool.map(fetch, sys.argv[2:] * 20):
        sums[endpoint] += nanoseconds
print(json.dumps(sums))
