//! Recognising and redacting secrets.
