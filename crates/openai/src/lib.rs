//! The wire of OpenAI-compatible servers: connections, request bodies and a streaming parser.
