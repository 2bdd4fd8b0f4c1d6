; A small household. Its commands and the names of its facts are ALFWorld's, so that the same players can play it.
(define (domain household)
  (:requirements :adl :typing)
  (:types location receptacle item kind)
  (:constants SinkBasinType MicrowaveType FridgeType - kind)
  (:predicates
    (atLocation ?l - location) (receptacleAtLocation ?r - receptacle ?l - location)
    (receptacleType ?r - receptacle ?k - kind) (objectType ?o - item ?k - kind) (canContain ?rk - kind ?ok - kind)
    (openable ?r - receptacle) (opened ?r - receptacle)
    (inReceptacle ?o - item ?r - receptacle) (pickupable ?o - item) (holds ?o - item) (holdsAny)
    (cleanable ?o - item) (isClean ?o - item) (heatable ?o - item) (isHot ?o - item)
    (coolable ?o - item) (isCool ?o - item) (toggleable ?o - item) (isToggled ?o - item)
    (idled))

  (:action look :parameters () :precondition () :effect (idled))
  (:action inventory :parameters () :precondition () :effect (idled))
  (:action help :parameters () :precondition () :effect (idled))

  (:action Walk
    :parameters (?start - location ?l - location ?r - receptacle)
    :precondition (and (atLocation ?start) (receptacleAtLocation ?r ?l) (not (atLocation ?l)))
    :effect (and (not (atLocation ?start)) (atLocation ?l)))

  (:action Examine
    :parameters (?l - location ?r - receptacle)
    :precondition (and (atLocation ?l) (receptacleAtLocation ?r ?l))
    :effect (idled))

  (:action Open
    :parameters (?l - location ?r - receptacle)
    :precondition (and (atLocation ?l) (receptacleAtLocation ?r ?l) (openable ?r) (not (opened ?r)))
    :effect (opened ?r))

  (:action Close
    :parameters (?l - location ?r - receptacle)
    :precondition (and (atLocation ?l) (receptacleAtLocation ?r ?l) (opened ?r))
    :effect (not (opened ?r)))

  (:action Take
    :parameters (?l - location ?r - receptacle ?o - item)
    :precondition (and (atLocation ?l) (receptacleAtLocation ?r ?l) (imply (openable ?r) (opened ?r))
                       (inReceptacle ?o ?r) (pickupable ?o) (not (holdsAny)))
    :effect (and (not (inReceptacle ?o ?r)) (holds ?o) (holdsAny)))

  (:action PutObject
    :parameters (?l - location ?r - receptacle ?o - item ?rk - kind ?ok - kind)
    :precondition (and (atLocation ?l) (receptacleAtLocation ?r ?l) (imply (openable ?r) (opened ?r))
                       (holds ?o) (receptacleType ?r ?rk) (objectType ?o ?ok) (canContain ?rk ?ok))
    :effect (and (inReceptacle ?o ?r) (not (holds ?o)) (not (holdsAny))))

  (:action Clean
    :parameters (?l - location ?r - receptacle ?o - item)
    :precondition (and (atLocation ?l) (receptacleAtLocation ?r ?l) (receptacleType ?r SinkBasinType)
                       (holds ?o) (cleanable ?o))
    :effect (isClean ?o))

  (:action Heat
    :parameters (?l - location ?r - receptacle ?o - item)
    :precondition (and (atLocation ?l) (receptacleAtLocation ?r ?l) (receptacleType ?r MicrowaveType)
                       (holds ?o) (heatable ?o))
    :effect (and (isHot ?o) (not (isCool ?o))))

  (:action Cool
    :parameters (?l - location ?r - receptacle ?o - item)
    :precondition (and (atLocation ?l) (receptacleAtLocation ?r ?l) (receptacleType ?r FridgeType)
                       (holds ?o) (coolable ?o))
    :effect (and (isCool ?o) (not (isHot ?o))))

  (:action Use
    :parameters (?l - location ?r - receptacle ?o - item)
    :precondition (and (atLocation ?l) (receptacleAtLocation ?r ?l) (inReceptacle ?o ?r) (toggleable ?o))
    :effect (isToggled ?o)))
