(class_specifier name: (_) @name body: (_)) @type @open
(base_class_clause [(type_identifier) (qualified_identifier) (template_type)] @base)
(alias_declaration name: (_) @name type: (_) @base) @type @open
(lambda_expression) @scope
(optional_parameter_declaration declarator: (_) @name) @value
