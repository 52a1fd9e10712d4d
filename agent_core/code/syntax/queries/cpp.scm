(class_specifier name: (_) @name body: (_)) @class
(namespace_definition name: (_) @name) @module
(alias_declaration name: (_) @name) @alias
(function_definition declarator: (reference_declarator (function_declarator declarator: (_) @name))) @function
(declaration declarator: (reference_declarator (function_declarator declarator: (_) @name))) @prototype
(field_declaration declarator: [
  (function_declarator declarator: [(field_identifier) (operator_name)] @name)
  (pointer_declarator declarator: (function_declarator declarator: (_) @name))
  (reference_declarator (function_declarator declarator: (_) @name))
]) @prototype

(base_class_clause [(type_identifier) (qualified_identifier) (template_type)] @base)

(call_expression function: [(qualified_identifier) (template_function)] @call)
(new_expression type: (_) @call)
