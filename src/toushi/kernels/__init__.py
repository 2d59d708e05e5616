"""Speed tricks. Each one equals a plain formula, and a test holds it to that formula."""
