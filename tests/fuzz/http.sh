#!/usr/bin/env bash
# Seeds: a handshake from each side with frames behind it, and a scrape.
set -euo pipefail

upgrade='Upgrade: websocket\r\nConnection: keep-alive, Upgrade\r\n'
printf '%b' '\x00GET /diagnostics?token=a%41+b&name=x HTTP/1.1\r\nHost: [::1]:8088\r\n' "$upgrade" \
    'Origin: http://localhost:3000\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: a, b\r\n' \
    'Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n' \
    '\x02\x82mask12\x89\x81maskp\x80\x81mask3\x88\x82\x00\x00\x00\x00\x03\xe8' >request
printf '%b' '\x07HTTP/1.1 101 Switching Protocols\r\n' "$upgrade" \
    'Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n' \
    '\x82\x02ok\x89\x00\x82\x7e\x01\x00long' >response
printf '%b' '\x01GET /debug/pprof/profile?seconds=1 HTTP/1.1\r\nHost: box.lan\r\n' \
    'Origin: https://a.allowed.test\r\nAuthorization: Basic YTpi\r\n\r\n' >scrape
