(abstract_class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(type_alias_declaration name: (_) @name) @type
(internal_module name: (_) @name) @type @open
(module) @scope
(extends_clause value: (_) @base)
(extends_type_clause type: (_) @base)
(type_alias_declaration value: (_) @base (#not-match? @base "^\\{[\\s\\S]*\\}$"))
(type_alias_declaration value: [(union_type) (intersection_type) (conditional_type)] @open)
(abstract_class_declaration (class_heritage (implements_clause (_) @base)))
(index_signature) @open

(function_signature name: (_) @name) @function
(method_signature name: (_) @name) @function
(abstract_method_signature name: (_) @name) @function
[(function_type) (constructor_type) (call_signature) (construct_signature)] @scope
(public_field_definition name: (_) @name) @value
(property_signature name: (_) @name) @value
(enum_body name: (_) @name @value)
(enum_assignment name: (_) @name) @value
(required_parameter pattern: (identifier) @name) @value
(optional_parameter pattern: (identifier) @name) @value
(required_parameter [(accessibility_modifier) "readonly"] pattern: (_) @name) @member
(optional_parameter [(accessibility_modifier) "readonly"] pattern: (_) @name) @member
(type_parameter name: (_) @bound)
