; A small household with ALFWorld's commands. Every receptacle is a place of its own.
(define (domain household)
  (:requirements :adl :typing)
  (:types receptacle item)
  (:predicates
    (present ?r - receptacle) (facing ?r - receptacle) (arrived)
    (shut ?r - receptacle) (hasdoor ?r - receptacle)
    (washes ?r - receptacle) (heats ?r - receptacle) (cools ?r - receptacle)
    (in ?o - item ?r - receptacle) (portable ?o - item) (held ?o - item) (busy)
    (clean ?o - item) (hot ?o - item) (cold ?o - item) (lamp ?o - item) (lit ?o - item)
    (idled))

  (:action look :parameters () :precondition () :effect (idled))
  (:action inventory :parameters () :precondition () :effect (idled))
  (:action help :parameters () :precondition () :effect (idled))

  (:action Enter
    :parameters (?r - receptacle)
    :precondition (and (present ?r) (not (arrived)))
    :effect (and (arrived) (facing ?r)))

  (:action Walk
    :parameters (?start - receptacle ?r - receptacle)
    :precondition (and (facing ?start) (present ?r) (not (facing ?r)))
    :effect (and (not (facing ?start)) (facing ?r)))

  (:action Examine
    :parameters (?r - receptacle)
    :precondition (facing ?r)
    :effect (idled))

  (:action Open
    :parameters (?r - receptacle)
    :precondition (and (facing ?r) (shut ?r))
    :effect (not (shut ?r)))

  (:action Close
    :parameters (?r - receptacle)
    :precondition (and (facing ?r) (hasdoor ?r) (not (shut ?r)))
    :effect (shut ?r))

  (:action Take
    :parameters (?o - item ?r - receptacle)
    :precondition (and (facing ?r) (not (shut ?r)) (in ?o ?r) (portable ?o) (not (busy)))
    :effect (and (not (in ?o ?r)) (held ?o) (busy)))

  (:action PutObject
    :parameters (?o - item ?r - receptacle)
    :precondition (and (facing ?r) (not (shut ?r)) (held ?o))
    :effect (and (in ?o ?r) (not (held ?o)) (not (busy))))

  (:action Clean
    :parameters (?o - item ?r - receptacle)
    :precondition (and (facing ?r) (washes ?r) (held ?o))
    :effect (clean ?o))

  (:action Heat
    :parameters (?o - item ?r - receptacle)
    :precondition (and (facing ?r) (heats ?r) (held ?o))
    :effect (and (hot ?o) (not (cold ?o))))

  (:action Cool
    :parameters (?o - item ?r - receptacle)
    :precondition (and (facing ?r) (cools ?r) (held ?o))
    :effect (and (cold ?o) (not (hot ?o))))

  (:action Use
    :parameters (?o - item ?r - receptacle)
    :precondition (and (facing ?r) (in ?o ?r) (lamp ?o))
    :effect (lit ?o)))
