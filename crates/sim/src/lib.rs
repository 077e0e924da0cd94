//! A simulated LLM engine that serves the OpenAI API.
