(class_definition name: (_) @name) @type
(class_definition superclasses: (argument_list (expression) @base))
(class_definition superclasses: (argument_list (keyword_argument) @open) (#not-match? @open "ABCMeta"))
(function_definition name: (_) @name) @function
(decorated_definition (decorator) @_by definition: (_) @open
  (#not-match? @_by "^@[\\w.]*(dataclass|property|method|final|override|cache|total_ordering)\\b"))
[(lambda) (list_comprehension) (set_comprehension) (dictionary_comprehension) (generator_expression)] @scope

(assignment left: (identifier) @name) @value
(assignment left: (attribute object: (identifier) @_self attribute: (_) @name) (#eq? @_self "self")) @member
(typed_parameter (identifier) @name) @value
(typed_default_parameter name: (_) @name) @value
(type_alias_statement left: (_) @bound)
(default_parameter name: (_) @bound)
(parameters (identifier) @bound)
[(lambda_parameters) (pattern_list) (tuple_pattern) (list_pattern) (list_splat_pattern)
 (dictionary_splat_pattern) (as_pattern_target) (case_pattern)] @bound
(for_statement left: (identifier) @bound)
(for_in_clause left: (identifier) @bound)
(named_expression name: (_) @bound)

[(import_statement) (import_from_statement)] @import
