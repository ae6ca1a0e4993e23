(type_spec name: (_) @name) @type
(type_alias name: (_) @name type: (_) @base) @type
(type_spec type: [(type_identifier) (qualified_type) (generic_type) (pointer_type)] @base)
(field_declaration !name type: (_) @base)
(type_elem) @base
(function_declaration name: (_) @name) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @function
(method_elem name: (_) @name) @function
[(func_literal) (function_type) (block) (if_statement) (for_statement) (expression_switch_statement)
 (type_switch_statement) (expression_case) (communication_case) (default_case) (type_case)] @scope

(field_declaration name: (_) @name) @value
(parameter_declaration name: (_) @name) @value
(var_spec (identifier) @name type: (_)) @value
(var_spec . (identifier) @name !type) @value
(var_spec (identifier) . (identifier) @bound !type)
(const_spec (identifier) @name) @value
(short_var_declaration left: (expression_list . (identifier) @name)) @value
(short_var_declaration left: (expression_list (_) . (identifier) @bound))
(variadic_parameter_declaration name: (_) @bound)
(type_parameter_declaration name: (_) @bound)
(range_clause left: (_) @bound)
(receive_statement left: (_) @bound)
(type_switch_statement alias: (_) @bound)

(import_spec) @import
(package_clause (_) @package)
