"""All Java, how it is built, and the protocol that it speaks."""
