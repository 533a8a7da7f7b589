"""Tokens for the OAuth cases. The upstream serves the matching keys and introspection answers."""

import time
from functools import cache

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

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
def _key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, 2048)


def jwks() -> Json:
    return {"keys": [RSAAlgorithm.to_jwk(_key().public_key(), as_dict=True) | {"kid": "bench"}]}


def signed_token() -> str:
    return jwt.encode(CLAIMS, _key(), "RS256", {"typ": "at+jwt", "kid": "bench"})
