"""What a source file defines and refers to, as tree-sitter parses it."""
