; put a clean plate in the cabinet.
(define (problem demo) (:domain household)
  (:objects
    door bycabinet bycountertop bysinkbasin - location
    cabinet_bar_1 countertop_bar_1 sink_bar_basin - receptacle
    plate_bar_1 fork_bar_1 - item
    CabinetType CounterTopType PlateType ForkType - kind)
  (:init
    (atLocation door)
    (receptacleType cabinet_bar_1 CabinetType) (receptacleAtLocation cabinet_bar_1 bycabinet) (openable cabinet_bar_1)
    (canContain CabinetType PlateType) (canContain CabinetType ForkType)
    (receptacleType countertop_bar_1 CounterTopType) (receptacleAtLocation countertop_bar_1 bycountertop)
    (canContain CounterTopType PlateType) (canContain CounterTopType ForkType)
    (receptacleType sink_bar_basin SinkBasinType) (receptacleAtLocation sink_bar_basin bysinkbasin)
    (canContain SinkBasinType PlateType) (canContain SinkBasinType ForkType)
    (objectType plate_bar_1 PlateType) (inReceptacle plate_bar_1 countertop_bar_1) (pickupable plate_bar_1)
    (objectType fork_bar_1 ForkType) (inReceptacle fork_bar_1 countertop_bar_1) (pickupable fork_bar_1)
    (cleanable plate_bar_1) (cleanable fork_bar_1))
  (:goal
    (exists (?o - item ?r - receptacle)
      (and (objectType ?o PlateType) (receptacleType ?r CabinetType) (isClean ?o) (inReceptacle ?o ?r)))))
