import sys

sys.stdin.readline()
print('{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"mine"}}', flush=True)
sys.stdin.readline()
print('{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"real"}]}}')
