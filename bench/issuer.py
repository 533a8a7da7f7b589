"""Tokens for the OAuth cases. The upstream serves the matching keys and introspection answers."""

import time
from functools import cache

from joserfc import jwt
from joserfc.jwk import RSAKey

from bench.corpus import Json

# Only names: a policy gives the addresses of the keys and of introspection outright.
ISSUER = "https://localhost/issuer"
PUBLIC_URL = "https://localhost"
OPAQUE_TOKEN = "opaque-5f0c1d9e7b3a48d2a6c4e8f01b7d3c95"
CLAIMS: Json = {
    "iss": ISSUER,
    "sub": "agent",
    "aud": f"{PUBLIC_URL}/v2/search",
    "exp": int(time.time()) + 86_400,
}


@cache
def _key() -> RSAKey:
    return RSAKey.generate_key(2048, {"kid": "bench", "use": "sig", "alg": "RS256"})


def jwks() -> Json:
    return {"keys": [_key().as_dict(private=False)]}


def signed_token() -> str:
    return jwt.encode({"alg": "RS256", "typ": "at+jwt", "kid": "bench"}, CLAIMS, _key())
