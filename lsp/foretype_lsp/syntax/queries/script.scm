; What JavaScript and TypeScript share.
(class_declaration name: (_) @name) @type
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @function
[(arrow_function) (function_expression) (generator_function) (class) (object) (statement_block)
 (for_statement) (for_in_statement) (catch_clause)] @scope

(variable_declarator name: (identifier) @name) @value
(assignment_expression left: (member_expression object: (this) property: (_) @name)) @member
(program (expression_statement (assignment_expression
  left: (member_expression object: (_) @_of property: (_) @name) (#match? @_of "^(module[.])?exports$")) @value))
[(object_pattern) (array_pattern) (rest_pattern)] @bound
(arrow_function parameter: (_) @bound)
(catch_clause parameter: (identifier) @bound)
(for_in_statement left: (identifier) @bound)
(class_declaration (decorator)) @open

(import_statement) @import
(export_statement !declaration) @import
(export_statement "default" declaration: (_)) @import
(variable_declarator value: (call_expression function: (identifier) @_call) (#eq? @_call "require")) @import
